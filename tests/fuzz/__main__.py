"""`python -m tests.fuzz TARGET FOLDER [LIBFUZZER_OPTION...]`. The script `run` beside this sets it up."""

import re
import sys
import tempfile
from pathlib import Path

import atheris

_READERS = ("sources", "symbols", "derived")
_OTHERS = (file.with_suffix("").parts for file in Path("analyses").rglob("*.py") if file.parts[1] not in _READERS)
_NO_READERS = list(map(".".join, _OTHERS))  # atheris takes whole names, and no packages
name, folder, *options = sys.argv[1:]
# Compiled modules report their own coverage. Instrumented Python is slow, so only the readers get it.
with atheris.instrument_imports(include=["analyses"], exclude=_NO_READERS):
    from tests.fuzz.targets import TARGETS

corpus = Path(folder, "corpus")
corpus.mkdir(parents=True, exist_ok=True)
target = TARGETS[name](Path(tempfile.mkdtemp()))
for number, seed in enumerate(target.seeds):
    (corpus / f"seed-{number}").write_bytes(seed)
if name in ("tsdl", "ctf2", "text", "pasted", "markers"):
    words = {word.decode() for seed in target.seeds for word in re.findall(rb"[a-z][\w.-]{2,50}", seed)}
    Path(folder, "words").write_text("".join(f'"{word}"\n' for word in sorted(words)))
    options.append(f"-dict={folder}/words")
atheris.Setup([sys.argv[0], str(corpus), f"-artifact_prefix={folder}/", *options], target)
atheris.Fuzz()
