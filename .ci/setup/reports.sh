# Checkers for docs/examples. actionlint runs shellcheck on each step's script.
if [ ! -x "$DEPLOYTOOL_CI_TOOLS/actionlint/bin/actionlint" ]; then
    micromamba create -y -q -p "$DEPLOYTOOL_CI_TOOLS/actionlint" -c conda-forge actionlint shellcheck
fi
pip install -q "check-jsonschema<1"
