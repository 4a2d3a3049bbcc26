"""Links an export into a small program, and runs that on an emulated chip."""

import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

HERE = Path(__file__).parent
_SMALL = ["-Os", "-std=c99", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]
_ARM = ["-mthumb", "-nostartfiles", "--specs=nano.specs", f"-T{HERE / 'chip.ld'}"]
# With this count, each instruction takes 64 ns of the board's time.
_QEMU = ["qemu-system-arm", "-nographic", "-semihosting", "-icount", "shift=6", "-M"]


class Chip(NamedTuple):
    tools: str
    options: list
    emulator: list
    tick: float  # in instructions on a Cortex-M, and in cycles on an AVR

    @property
    def installed(self):
        return bool(shutil.which(f"{self.tools}-gcc") and shutil.which(self.emulator[0]))


def _avr(name):
    return Chip("avr", [f"-mmcu={name}"], ["simavr", "-f", "16000000", "-m", name], 256)


def _cortex(options, board, hertz):
    return Chip("arm-none-eabi", _ARM + options, [*_QEMU, board, "-kernel"], 1e9 / hertz / 64)


CHIPS = {
    "m0": _cortex(["-mcpu=cortex-m0"], "microbit", 16e6),
    "m4f": _cortex(
        ["-mcpu=cortex-m4", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"], "mps2-an386", 25e6
    ),
    "mega": _avr("atmega2560"),
    "uno": _avr("atmega328p"),
}


class Run(NamedTuple):
    outputs: np.ndarray
    work: np.ndarray  # of each step
    flash: int  # of the whole program, less the readings
    ram: int  # with the deepest that the stack went


def _said(folder, *command):
    done = subprocess.run(
        command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=120
    )
    text = (done.stdout + done.stderr).decode(errors="replace")
    assert done.returncode == 0, text
    return text


def link(folder, name, readings):
    """Build the program, and give its bytes of flash, less the readings, and of static RAM."""
    chip, bits = CHIPS[name], np.ascontiguousarray(readings, np.float32).view(np.uint32).ravel()
    rows = f"static const uint32_t rows[] PROGMEM = {{{', '.join(map(hex, bits))}}};\n"
    Path(folder, "rows.h").write_text(rows)
    sources = [HERE / "chip.c", "fewer_model.c", "-I.", "-lm"]
    _said(folder, f"{chip.tools}-gcc", *_SMALL, *chip.options, *sources, "-o", "chip.elf")
    code, data, zeroed = map(int, _said(folder, f"{chip.tools}-size", "chip.elf").split()[6:9])
    return code + data - bits.nbytes, data + zeroed


def emulate(folder, name, readings):
    """Step the export in `folder` through one recording."""
    chip, (flash, static) = CHIPS[name], link(folder, name, readings)
    printed = re.findall(r"=([0-9a-f]{8})", _said(folder, *chip.emulator, "chip.elf"))
    *words, stack = np.frombuffer(bytes.fromhex("".join(printed)), "<u4")
    steps = np.array(words).reshape(len(readings), -1)
    outputs, work = steps[:, 1:].copy().view(np.float32), steps[:, 0] * chip.tick
    return Run(outputs, work, flash, static + int(stack))
