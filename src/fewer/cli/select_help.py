"""`fewer select --help`: the options by purpose, after some examples."""

from typing import Any

from typer.core import TyperCommand

_EXAMPLES = """\
fewer select plant.csv --target level
fewer select logs/ --target level --horizon 1h --test june.csv
fewer select runs.csv --target x --target y --recording run --max-inputs 4
fewer select building.csv --all --within 0.2"""
_PURPOSES = {
    "What to predict": "FILE... --target --target-from --classes --per-recording --balanced "
    "--all --within --horizon --metric",
    "Which inputs": "--ignore --keep --only --sensor --max-inputs --cost --budget --tolerance "
    "--spares --sleep --calendar",
    "Fitting a chip": "--max-flash --max-ram --max-bytes",
    "Results": "--test --out --json",
    "How the rows are arranged": "--recording --time --step --long --angle --tabular --as-is",
    "Files that need a hint": "--columns --missing --encoding --decimal --date-format --zone "
    "--sheet",
    "Model and search": "--model --search --max-lag --shortlist --seed",
    "Speed": "--quick --jobs --scheduler",
}


class SelectHelp(TyperCommand):
    # Typer brings its own Click in some versions, so the types of these arguments have no one name.
    def format_options(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Examples"):
            for example in _EXAMPLES.splitlines():
                formatter.write(f"  {example}\n")
        helps = filter(None, (param.get_help_record(ctx) for param in self.get_params(ctx)))
        records = {record[0].split()[0]: record for record in helps}
        sections = {
            purpose: [records.pop(name) for name in names.split() if name in records]
            for purpose, names in _PURPOSES.items()
        }
        for purpose, own in (sections | {"Other": [*records.values()]}).items():
            with formatter.section(purpose):
                formatter.write_dl(own)
