/* Stands for the pod's umbrella header. The Android library comes with the C API's headers, but not XNNPACK's. */
typedef struct TfLiteRegistrationExternal TfLiteRegistrationExternal; /* from a header that it also lacks */
#include "tensorflow/lite/c/c_api.h"
#include "tensorflow/lite/c/common.h"

#define TFLITE_XNNPACK_DELEGATE_FLAG_QS8 0x00000001
#define TFLITE_XNNPACK_DELEGATE_FLAG_QU8 0x00000002

typedef struct {
  int32_t num_threads;
  uint32_t flags;
  int64_t room_for_the_other_options[8];
} TfLiteXNNPackDelegateOptions;

TfLiteXNNPackDelegateOptions TfLiteXNNPackDelegateOptionsDefault(void);
TfLiteDelegate *TfLiteXNNPackDelegateCreate(const TfLiteXNNPackDelegateOptions *options);
void TfLiteXNNPackDelegateDelete(TfLiteDelegate *delegate);
