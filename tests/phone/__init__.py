"""Stand-in Android phones: real adbd, mksh and toybox in a sandbox, on a private network.

A test imports the `lab` fixture from tests.phone.lab (or the conftest does), and then:

    phone = lab.phone()                 # a Galaxy S6 at phone.address
    lab.server(phone)                   # optional: a real adb server, which deploytool now uses
    cli("bench", model, "--device", "s6", "--benchmark-binary", lab.binary)
"""
