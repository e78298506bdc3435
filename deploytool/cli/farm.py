from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from deploytool.cli import options
from deploytool.progress import printable, say

command = Typer(help="Share phones on many hosts through one scheduler.", rich_markup_mode=None)
Address = Annotated[str, Argument(metavar="[ADDRESS]", help="The scheduler's HOST:PORT.")]
LOOPBACK = "127.0.0.1:8786"


@command.command()
def scheduler(address: Address = LOOPBACK, tls: options.Tls = None) -> None:
    """Run the scheduler that agents and clients connect to."""
    from deploytool import farm

    farm.scheduler(address, tls=tls)


@command.command()
def agent(address: Address = LOOPBACK, tls: options.Tls = None, config: options.ConfigFile = None) -> None:
    """Offer this host's phones to the scheduler, as they come and go."""
    from deploytool import farm

    farm.agent(address, tls=tls, config=config)


@command.command()
def devices(address: Address = LOOPBACK, tls: options.Tls = None, as_json: options.Json = False) -> None:
    """List the farm's phones."""
    from deploytool import farm

    phones = farm.devices(address, tls=tls)
    if as_json:
        options.print_json(phones)
    else:
        print(printable("\n".join(f"{info.id}  {info.name}  {info.os or ''}" for info in phones) or "No phones."))


@command.command()
def certificates(
    folder: Annotated[Path, Argument(metavar="DIR")],
    days: Annotated[int, Option(metavar="N", help="How long they are valid.")] = 825,
) -> None:
    """Make the certificates that a farm needs beyond loopback."""
    from deploytool import farm

    say(f"Copy {farm.certificates(folder, days=days)} to each host, keep it secret, and pass it as --tls.")
