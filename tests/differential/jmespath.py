"""JMESPath gives what `kyverno jp query` gives: the same value, or the same error."""

import json
import random
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from differential.jmespath_cases import DOCUMENT, expression
from differential.tally import Tally
from harness.project import binary, tool

BATCH = 300
# A call of `compare`, and an index that is not closed or has a sign with no digits. Each is in
# docs/reference/differences.md.
KNOWN = re.compile(r"(?<!semver_)compare\(|\[[-\d:]+(?![-\d:\]])|[\[:]-[\]:]")
JSON_LITERAL = re.compile(r"`[^`]*`")

Answer = dict[str, Any]
# Short expressions come up again and again, and each error costs a start of Kyverno.
ANSWERED: dict[str, Answer] = {}


def ours(document: object, expressions: list[str]) -> list[Answer]:
    lines = "".join(json.dumps(it) + "\n" for it in [document, *expressions])
    program = binary("examples/jmespath")
    done = subprocess.run([program], input=lines, capture_output=True, text=True, check=True)
    return [json.loads(line) for line in done.stdout.split("\n")[:-1]]


def kyvernos(document: object, expressions: list[str]) -> Iterator[Answer]:
    """Kyverno stops at the first error, so it is started again after each."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "document.json")
        file.write_text(json.dumps(document))
        while expressions:
            command = [str(tool("kyverno")), "jp", "query", "--compact", "--input", str(file), "--"]
            done = subprocess.run([*command, *expressions], capture_output=True, text=True)
            output, answered = done.stdout, 0
            while output:
                output = output.removeprefix(f"# {expressions[answered]}\n")
                if not output:
                    break
                value, output = output.split("\n", 1)
                answered += 1
                yield {"value": json.loads(value)}
            if done.returncode:
                yield failure(done.stderr)
            expressions = expressions[answered + 1 :]


def failure(output: str) -> Answer:
    if output.startswith("panic:"):
        return {"panic": output.splitlines()[0]}
    if refusal := re.match(r"Error: failed to compile JMESPath: .*?, error: (.*)\n", output, re.S):
        return {"refused": refusal[1]}
    return {"error": output.split(": ", 2)[2].removesuffix("\n")}


def agree(our: Answer, their: Answer) -> bool:
    """A call that cannot work is refused here, and fails in Kyverno only if it is reached."""
    is_wrong_call = re.match(
        "unknown function|incorrect number|invalid node|Invalid arity|argument #|only a function",
        our.get("refused", ""),
    )
    return our == their or bool(is_wrong_call and "refused" not in their)


def has_a_known_difference(text: str) -> bool:
    """A bracket in a literal opens a list, and no index."""
    return bool(KNOWN.search(JSON_LITERAL.sub("``", text)))


def compare_next(chance: random.Random, tally: Tally) -> None:
    expressions = [expression(chance) for _ in range(BATCH)]
    new = sorted(set(expressions) - ANSWERED.keys())
    ANSWERED.update(zip(new, kyvernos(DOCUMENT, new), strict=True))
    for text, our in zip(expressions, ours(DOCUMENT, expressions), strict=True):
        their = ANSWERED[text]
        tally.cases += 1
        if "panic" in their or (our != their and has_a_known_difference(text)):
            tally.skipped += 1
            continue
        tally.outcomes[next(iter(their))] += 1
        if not agree(our, their):
            tally.differences.append(
                json.dumps({"expression": text, "ours": our, "kyverno": their})
            )
