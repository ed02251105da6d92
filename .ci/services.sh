# Starts PostgreSQL and S3 until the shell exits, and names them to the tests. Source it under `only_loopback`.
# One at a time on a machine: SeaweedFS keeps its sockets in /tmp, under fixed names.
# shellcheck shell=bash

work=$(mktemp -d)
# PostgreSQL refuses to run as root, which is who we are in this namespace.
as_user=(unshare --user --map-user=1000 --map-group=1000)
pg_ctl=("${as_user[@]}" pg_ctl --silent --mode immediate -D "$work/postgres" -l "$work/postgres.log")
services=()
stop() {
  "${pg_ctl[@]}" stop || true
  kill -QUIT "${services[@]}" || true
  wait
  rm -rf "$work"
}
trap stop EXIT

"${as_user[@]}" initdb --no-sync --auth trust --username registry --encoding UTF8 "$work/postgres" >/dev/null
# With defaults that would fail racing writers and lose commits in a crash, unless the registry overrides them.
"${pg_ctl[@]}" start -o "-h 127.0.0.1 -k $work -c default_transaction_isolation=serializable -c synchronous_commit=off"

export AWS_ENDPOINT=http://127.0.0.1:8333 AWS_ALLOW_HTTP=true AWS_ACCESS_KEY_ID=registry AWS_SECRET_ACCESS_KEY=test-only
mkdir "$work/s3"
weed server -dir "$work/s3" -ip 127.0.0.1 -s3 -master.telemetry=false -master.volumeSizeLimitMB 256 -volume.max 16 \
  >"$work/s3.log" 2>&1 &
services+=($!)

put() {
  curl -fs --noproxy '*' --retry 60 --retry-delay 1 --retry-all-errors -o /dev/null -X PUT \
    --aws-sigv4 aws:amz:us-east-1:s3 --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" \
    -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' --data-binary "$2" "$AWS_ENDPOINT/$1"
}
if ! { put skills '' && put skills/ready yes && pg_isready -q -h 127.0.0.1 -U registry; }; then
  tail "$work"/*.log
  exit 1
fi

export SKILLPKG_TEST_POSTGRES=postgres://registry@127.0.0.1 SKILLPKG_TEST_S3=s3://skills
export SKILLPKG_TEST_POSTGRES_RESTART="${pg_ctl[*]} restart"
