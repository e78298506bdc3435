<?xml version="1.0" encoding="utf-8"?>
<resources>
    <string name="name">deploytool</string>
    <string name="measuring">Measuring. Leave the phone alone.</string>
</resources>
