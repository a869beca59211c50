#!/bin/sh
# build.sh RELEASE OUTPUT: makes OUTPUT/gatecl_VERSION_ARCHITECTURE.deb of what `make build` left in RELEASE.
set -eu
umask 022
release=$(realpath "$1") output=$(realpath "$2")
cd "$(dirname "$0")/../.."
here=packaging/debian
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/debian/gatecl
share=$root/usr/share
version=$("$release/gatecl" --version | cut -d ' ' -f 2)

# put PATH: saves standard input there.
put() {
    mkdir -p "$(dirname "$1")"
    cat > "$1"
}

# manual COMMAND: its page, from its --help.
manual() {
    summary=$(PATH=$release $1 --help | head -n 1) page=$(echo "$1" | tr ' ' -)
    PATH=$release:$PATH help2man --no-info --version-string="$version" --source=gatecl --name="$summary" \
        --include=$here/manual.h2m "$1" | sed "4s/^$1/$page/" | gzip -9n | put "$share/man/man1/$page.1.gz"
}

"$release/gatecl" install --prefix /usr --root "$root" > /dev/null
programs=$(cd "$root" && find usr/lib/gatecl -type f)
(cd "$root" && strip --strip-unneeded $programs)

put "$root/lib/systemd/system/gatecld.service" < daemon/gatecld.service
put "$root/lib/udev/rules.d/70-gatecl.rules" < $here/gatecl.rules
"$release/gatecl" completions bash | put "$share/bash-completion/completions/gatecl"
"$release/gatecl" completions zsh | put "$share/zsh/vendor-completions/_gatecl"
"$release/gatecl" completions fish | put "$share/fish/vendor_completions.d/gatecl.fish"
manual gatecl
manual gatecld
for command in $("$release/gatecl" --help | awk '/^Commands:/, /^$/ { if (/^  [a-z]/ && $1 != "help") print $1 }'); do
    manual "gatecl $command"
done
for file in README.md CHANGELOG.md LICENSE-* docs/*.md boards/[[:lower:]]*.toml daemon/gatecld.toml \
    $(find examples -name target -prune -o -type f -print); do
    put "$share/doc/gatecl/$file" < "$file"
done
cat $here/copyright LICENSE-MIT | put "$share/doc/gatecl/copyright"

install -D -t "$root/DEBIAN" $here/postinst $here/prerm
cp $here/control "$work/debian"
echo "gatecl ($version) unstable; urgency=low" > "$work/debian/changelog"
cd "$work"
dpkg-shlibdeps --ignore-missing-info --warnings=0 -ldebian/gatecl/usr/lib/gatecl $(printf 'debian/gatecl/%s\n' $programs)
dpkg-gencontrol -Pdebian/gatecl 2> log || { cat log >&2; exit 1; }
dpkg-deb --root-owner-group --build debian/gatecl "$output"
