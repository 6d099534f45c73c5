"""Run a command in the project's own environment, which is set up on first use.

python3 tools/dev.py fewbits best --demo
python3 tools/dev.py pytest
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HOME = ROOT / ".venv"
BIN = HOME / ("Scripts" if os.name == "nt" else "bin")
EXTRAS = {
    "fewbits": "",
    "mpremote": "",
    "ruff": "[lint]",
    "mypy": "[lint]",
    "lint-imports": "[lint]",
}


def set_up(extras: str) -> None:
    recipe = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()[:12]
    stamp = HOME / f"installed-{recipe}{extras}"
    if stamp.exists():
        return
    print(f"Installing fewbits{extras} into {HOME} ...", file=sys.stderr)
    if not any(BIN.glob("pip*")):
        venv.create(HOME, with_pip=True, symlinks=os.name != "nt")
    pip = [str(BIN / "python"), "-m", "pip"]
    install = [*pip, "install", "-q", "--prefer-binary", "--no-compile", "-e", "." + extras]
    if subprocess.call(install, cwd=ROOT, stdout=sys.stderr):
        sys.exit("The installation failed; pip's message is above.")
    stamp.touch()


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    set_up(EXTRAS.get(sys.argv[1], "[test]"))
    command = [str(BIN / sys.argv[1]), *sys.argv[2:]]
    if sys.argv[1] == "pytest" and "--port" in command[:-1]:  # or it is taken for a test's path
        at = command.index("--port")
        command[at : at + 2] = ["=".join(command[at : at + 2])]
    if os.name == "nt":  # exec does not replace the process there
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


if __name__ == "__main__":
    main()
