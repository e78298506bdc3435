"""deploytool devices"""

from deploytool.cli import options


def command(config: options.ConfigFile = None, as_json: options.Json = False) -> None:
    """List the host and each attached phone, with its name and state."""
    from deploytool.api.devices import devices
    from deploytool.progress import printable, say

    found = devices(config=config)
    if as_json:
        options.print_json(found)
        return
    table = [["Device", "Name", "Model", "System", "ABI", "State", "Aliases"]]
    for device in found:
        cells = (device.id, device.name, device.model_code or device.chip, device.os, device.abi, device.state)
        table.append([printable(cell or "-") for cell in cells] + [printable(", ".join(device.aliases))])
    if not any(device.aliases for device in found):
        table[0][-1] = ""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        print("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())
    for device in found:
        if device.remedy:
            say(f"{device.id}: {device.remedy}")
    if len(found) == 1:
        say("No phone is attached. If one should be, run `deploytool doctor`.")
