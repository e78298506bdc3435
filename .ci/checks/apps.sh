# The iOS app's package is tested. What needs Apple's frameworks can only be parsed.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
HOME=$scratch swift test --disable-swift-testing --package-path ios_app/Core --scratch-path "$scratch/build"
swiftc -frontend -parse -swift-version 5 -target arm64-apple-ios16.0 ios_app/App/*.swift
