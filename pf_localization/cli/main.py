"""The command group, and the one place where bad input becomes a one-line error."""

import signal
import time
from typing import Any

import click

from pf_localization.cli.demo import demo
from pf_localization.cli.fleet import fleet, update_map
from pf_localization.cli.replay import replay
from pf_localization.cli.simulate import simulate
from pf_localization.errors import LocalizationError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except LocalizationError as error:
            raise click.ClickException(str(error)) from None
        except MemoryError:
            raise click.ClickException("out of memory; a smaller map needs less") from None
        except SystemError as error:  # how Ctrl-C comes out of a Numba kernel
            cause: BaseException | None = error
            while isinstance(cause, SystemError):
                cause = cause.__cause__
            if isinstance(cause, KeyboardInterrupt):
                raise click.Abort from None
            raise


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(package_name="pf_localization", prog_name="pf-localization")
def main() -> None:
    """Localize a robot on a 2D map, from its lidar and odometry."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up, as on Ctrl-C


@main.command("warm-up")
def warm_up() -> None:
    """Compile and cache the kernels, so that the node starts quickly."""
    started = time.perf_counter()
    from pf_localization.inputs.warm_up import warm_up as compile_kernels
    from pf_localization.kernel_cache import cache_folder

    compile_kernels()
    click.echo(f"The kernels are ready, after {time.perf_counter() - started:.1f} s.")
    click.echo(f"They are cached under {cache_folder()}")


for command in (replay, fleet, update_map, simulate, demo):
    main.add_command(command)
