#!/bin/sh
# Lists the subjects of the commits since the latest tag, or of all if there is none.
set -eu
tag=$(git describe --tags --abbrev=0 2>/dev/null) || tag=
git log --no-merges --format='- %s' "${tag:+$tag..}HEAD"
