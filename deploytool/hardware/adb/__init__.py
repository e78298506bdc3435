"""Two ways to reach adbd, behind one interface: through the adb server, or directly."""
