"""The C source as an FMI 2.0 co-simulation unit, with a binary for this machine."""

import io
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import uuid
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import fewer
from fewer.data.classes import Classes
from fewer.errors import InputError
from fewer.export.source import CSource, printable, write_files
from fewer.files.table import distinct
from fewer.predictor.predictor import Predictor
from fewer.storage import write_atomically

_PLATFORMS = {"win32": ("win", "dll"), "darwin": ("darwin", "dylib")}


class _Variable(NamedTuple):
    name: str
    type: str
    reference: int  # its place in the unit's array of that type
    description: str
    start: float | None = None  # only inputs have one


def write_unit(source: CSource, folder: Path) -> None:
    name, model = source.name, source.predictor
    guid = f"{{{uuid.uuid5(uuid.NAMESPACE_OID, ''.join(source.files.values()))}}}"
    variables = _variables(model, source.flags)
    starts = [own.start for own in variables if own.start is not None]
    wrapper = source.render("fmu.c", guid=guid, starts=starts, codes=_class_codes(model))
    source = replace(source, files=source.files | {f"{name}_fmu.c": wrapper})
    system, suffix = _PLATFORMS.get(sys.platform, ("linux", "so"))
    binary = f"binaries/{system}{64 if sys.maxsize > 2**32 else 32}/{name}.{suffix}"
    with zipfile.ZipFile(unit := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("modelDescription.xml", _description(source, guid, variables))
        archive.writestr(binary, _compiled(source, suffix))
        for file, text in source.files.items():
            archive.writestr(f"sources/{file}", text)
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / f"{name}.fmu", unit.getvalue())


def _compiled(source: CSource, suffix: str) -> bytes:
    named = os.environ.get("CC")
    commands = [shlex.split(named)] if named else [["cc"], ["gcc"], ["clang"]]
    if not (compiler := next((own for own in commands if shutil.which(own[0])), None)):
        raise InputError(
            f"An FMU needs a C compiler for its binary, but {named or 'cc, gcc or clang'} was not "
            "found. Install gcc or clang, or name one in the variable CC. --as c needs none."
        )
    with tempfile.TemporaryDirectory() as scratch:
        write_files(source, Path(scratch))
        options = ["-std=c99", "-O2", "-shared", "-fPIC", "-fvisibility=hidden"]
        command = [*compiler, *options, *_c_files(source), "-lm", "-o", f"unit.{suffix}"]
        done = subprocess.run(command, cwd=scratch, capture_output=True, errors="replace")
        if done.returncode:
            said = " ".join(done.stderr.splitlines()[:3])
            raise InputError(
                f"The C compiler {compiler[0]} couldn't build the FMU's binary: {said}"
            )
        return Path(scratch, f"unit.{suffix}").read_bytes()


def _c_files(source: CSource) -> list[str]:
    return [file for file in source.files if file.endswith(".c")]


def _class_codes(model: Predictor) -> list[int]:
    """What the unit gives for each class: the class itself, if all are whole numbers."""
    classes = model.task.classes if isinstance(model.task, Classes) else ()
    whole = [int(own) for own in classes if isinstance(own, int) and abs(own) < 2**31]
    return whole if len(whole) == len(classes) else list(range(len(classes)))


def _variables(model: Predictor, flags: dict[str, int]) -> list[_Variable]:
    """Named as the columns of `fewer predict`. The reals lie in the order of this list."""
    names, task = [target.name for target in model.task.outputs.targets], model.task
    reals = [_input(model, column) for column in model.kept]
    bits = _legend([*flags.values()], [name.lower().replace("_", " ") for name in flags])
    integers = [_Variable("status", "Integer", 0, f"0 when all is well, or a sum of {bits}")]
    if isinstance(task, Classes):
        reals += [(f"p_{name}", "The probability of this class", None) for name in names]
        legend = _legend(_class_codes(model), names)
        integers.insert(0, _Variable(task.column, "Integer", 1, f"The likeliest class: {legend}"))
    else:
        ahead = task.horizons[task.first_scores].tolist()
        reals += [
            (name, f"The forecast for {rows} step(s) ahead" if rows else "The estimate", None)
            for name, rows in zip(names, ahead, strict=True)
        ]
    for end in ("low", "high") if model.errors else ():
        reals += [(f"{name}_{end}", f"The {end} end of the 90% interval", None) for name in names]
    variables = [_Variable(own[0], "Real", i, *own[1:]) for i, own in enumerate(reals)] + integers
    unique = distinct([printable(own.name) for own in variables])
    return [own._replace(name=name) for own, name in zip(variables, unique, strict=True)]


def _input(model: Predictor, column: str) -> tuple[str, str, float | None]:
    if categories := model.categories(column):
        return column, f"A category: {_legend([*range(len(categories))], categories)}", 0.0
    if column in model.from_calendar:
        return column, "In hours of local time", 0.0
    means = [c.mean for c in model.channels if c.key == (column, None) and not c.differenced]
    return column, "A reading in the units of training, or NaN for none", [*means, 0.0][0]


def _legend(codes: list[int], names: list[str]) -> str:
    return ", ".join(f'{code} = "{name}"' for code, name in zip(codes, names, strict=True))


def _description(source: CSource, guid: str, variables: list[_Variable]) -> bytes:
    root = Element(
        "fmiModelDescription",
        fmiVersion="2.0",
        modelName=source.name,
        guid=guid,
        description=f"Each step is one row. {source.cadence.describe()}",
        generationTool=f"fewer {fewer.__version__}",
        variableNamingConvention="flat",
    )
    unit = SubElement(root, "CoSimulation", modelIdentifier=source.name)
    unit.attrib |= dict.fromkeys(
        ["canNotUseMemoryManagementFunctions", "canGetAndSetFMUstate"], "true"
    )
    files = SubElement(unit, "SourceFiles")
    files.extend([Element("File", name=file) for file in _c_files(source)])
    period = source.cadence.period or 1.0
    times = {"startTime": 0.0, "stopTime": 100 * period, "stepSize": period}
    SubElement(root, "DefaultExperiment", {key: repr(float(t)) for key, t in times.items()})
    listed, structure = SubElement(root, "ModelVariables"), SubElement(root, "ModelStructure")
    outputs, initial = SubElement(structure, "Outputs"), SubElement(structure, "InitialUnknowns")
    for index, own in enumerate(variables, 1):
        variable = SubElement(
            listed,
            "ScalarVariable",
            name=own.name,
            valueReference=str(own.reference),
            description=printable(own.description),
            causality="output" if own.start is None else "input",
            variability="continuous" if own.start is not None else "discrete",
        )
        SubElement(
            variable, own.type, {} if own.start is None else {"start": repr(float(own.start))}
        )
        if own.start is None:
            # An output changes only with a step, so the unit can be part of a feedback loop.
            SubElement(outputs, "Unknown", index=str(index), dependencies="")
            SubElement(initial, "Unknown", index=str(index))
    ElementTree.indent(root)
    return ElementTree.tostring(root, "UTF-8", xml_declaration=True)
