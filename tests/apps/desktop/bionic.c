/* What TFLite's Android x86_64 library needs from Android's C library and glibc lacks, or has in another form.
   With this, the very runtime that the app ships runs on a Linux desktop. */
#define _GNU_SOURCE
#include <errno.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Android's stdin, stdout and stderr are the elements of this array. */
char __sF[3][152];

static FILE *stream(FILE *file) {
  char *address = (char *)file;
  return address == __sF[1] ? stdout : address == __sF[2] ? stderr : file;
}

int android_vfprintf(FILE *file, const char *format, va_list list) { return vfprintf(stream(file), format, list); }
int android_fputc(int c, FILE *file) { return fputc(c, stream(file)); }
int android_fflush(FILE *file) { return fflush(stream(file)); }

size_t android_fwrite(const void *bytes, size_t size, size_t count, FILE *file) {
  return fwrite(bytes, size, count, stream(file));
}

int android_fprintf(FILE *file, const char *format, ...) {
  va_list list;
  va_start(list, format);
  int written = android_vfprintf(file, format, list);
  va_end(list);
  return written;
}

long android_sysconf(int name) {
  switch (name) {
    case 0x27:
    case 0x28: return sysconf(_SC_PAGESIZE);
    case 0x60: return sysconf(_SC_NPROCESSORS_CONF);
    case 0x61: return sysconf(_SC_NPROCESSORS_ONLN);
    default: return -1;
  }
}

/* This build of XNNPACK aligns for AVX2, as phones have no more, yet uses AVX-512 where a desktop has it. */
void *android_memalign(size_t alignment, size_t size) { return memalign(alignment < 64 ? 64 : alignment, size); }

int android_posix_memalign(void **memory, size_t alignment, size_t size) {
  return (*memory = android_memalign(alignment, size)) ? 0 : ENOMEM;
}

int *__errno(void) { return &errno; }
size_t __strlen_chk(const char *text, size_t room) { return strlen(text); }
int __android_log_vprint(int priority, const char *tag, const char *format, va_list list) { return 0; }
void android_set_abort_message(const char *message) { fputs(message, stderr); }

int __system_property_get(const char *name, char *value) {
  return strlen(strcpy(value, strcmp(name, "ro.build.version.sdk") ? "" : "24"));
}
