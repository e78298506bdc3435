# The CI examples must be valid as they stand.
tools=$DEPLOYTOOL_CI_TOOLS/actionlint/bin
"$tools/actionlint" -shellcheck "$tools/shellcheck" docs/examples/github-actions.yml
check-jsonschema --builtin-schema vendor.gitlab-ci docs/examples/gitlab-ci.yml
