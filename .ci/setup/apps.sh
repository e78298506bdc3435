# Unpack Debian 13's Swift into a folder, and put `swift` and `swiftc` on PATH as programs that run inside it.
swift_root=$DEPLOYTOOL_CI_TOOLS/swift
if [ ! -e "$swift_root/complete" ]; then
    rm -rf "$swift_root"
    mmdebstrap --quiet --variant=extract --include=base-files,coreutils,dash,g++,libc6-dev,swiftlang,swiftlang-dev \
        trixie "$swift_root"
    touch "$swift_root/complete"
fi
mkdir -p "$DEPLOYTOOL_CI_TOOLS/bin"
for program in swift swiftc; do
    install /dev/stdin "$DEPLOYTOOL_CI_TOOLS/bin/$program" <<SCRIPT
#!/bin/sh
exec "$PWD/.ci/in-root" "$swift_root" /usr/libexec/swift/bin/$program "\$@"
SCRIPT
done
export PATH=$DEPLOYTOOL_CI_TOOLS/bin:$PATH
