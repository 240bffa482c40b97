# shellcheck shell=bash
# apt_install PACKAGE...: installs the Debian packages that are missing, and says which.
apt_install() {
    local package missing=() sudo=()
    if ! command -v apt-get >/dev/null; then
        echo "No apt-get here, so these are taken to be installed: $*"
        return
    fi
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing system packages: ${missing[*]}"
    ((EUID == 0)) || sudo=(sudo)
    "${sudo[@]}" apt-get update -qq
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "${missing[@]}"
}
