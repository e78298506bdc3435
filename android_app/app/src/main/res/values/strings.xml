<?xml version="1.0" encoding="utf-8"?>
<resources>
    <string name="name">deploytool</string>
    <string name="measuring">Measuring. Leave the phone alone.</string>
    <string name="open">Open</string>
    <string name="sample">Sample</string>
    <string name="again">Run again</string>
    <string name="screenshot">The desktop screenshot, with pins at the ends of its selection</string>
    <string name="working">Looking for the selection…</string>
    <string name="hint">Drag a pin. Pinch to zoom.</string>
    <string name="nothing_selected">Nothing is selected in this screenshot.</string>
    <string name="drag">Mouse drag from (%1$d, %2$d) to (%3$d, %4$d)</string>
    <string name="times">Load %1$.0f ms · Prepare %2$.1f ms · Network %3$.1f ms\nRectangles %4$.1f ms · Draw %5$.1f ms</string>
    <string name="failed">Failed: %1$s</string>
    <string name="too_large">%1$d × %2$d is past the limit of 16 megapixels and 8192 a side. Crop it.</string>
    <string name="not_an_image">The file is damaged, or not an image. Open a PNG or JPEG screenshot.</string>
    <string name="nothing_open">Open a screenshot first.</string>
</resources>
