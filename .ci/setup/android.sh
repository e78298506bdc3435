# Unpack adb and adbd from Debian's backports. Installing them would put adb on PATH and add an adbd service.
android_root=$DEPLOYTOOL_CI_TOOLS/android
if [ ! -e "$android_root/complete" ]; then (
    set -e
    rm -rf "$android_root"
    mkdir -p "$android_root/download/lists/partial"
    cd "$android_root/download"
    # shellcheck disable=SC2016
    apt-get indextargets --format 'deb $(REPO_URI) bookworm-backports main' 'Origin: Debian' 'Codename: bookworm' |
        sort -u >backports.list
    backports() {
        apt-get -qq -o "Dir::Etc::SourceList=$PWD/backports.list" -o Dir::Etc::SourceParts=- \
            -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o "APT::Sandbox::User=$(id -un)" "$@"
    }
    backports update
    for package in adb adbd android-libbase android-libboringssl android-libcutils android-liblog android-libziparchive; do
        backports download "$package/bookworm-backports"
        dpkg-deb --extract "$package"_*.deb ..
    done
    cd ..
    rm -r download
    touch complete
) fi
