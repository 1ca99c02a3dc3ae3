#!/usr/bin/env bash
# Goes round the loop of docs/guides/learn.md: demonstrate, record, convert, train and evaluate.
# It needs awp-edge on the PATH, and that guide's packages. Usage: loop.sh NEW_DIRECTORY
set -euo pipefail
here=$(dirname "$(realpath "$0")")
mkdir "${1:?name a new directory for the recording, the dataset and the policy}"
cd "$1"
export AWP_EDGE_STATE_DIR=$PWD/state HF_HUB_OFFLINE=1
unset AWP_URL AWP_TOKEN
trap 'jobs -p | xargs -r kill; wait' EXIT

# await FILE waits until the last background job has written it.
await() {
	until [[ -s $1 ]]; do
		kill -0 $!
		sleep 0.1
	done
}

start_world() {
	python "$here/world.py" --listen 127.0.0.1:0 &>>world.log &
	world=$!
	await state/agent/instance.json
}

start_world
awp-edge record demos.mcap 2>record.log &
await record.log
python "$here/demonstrate.py"
for job in $! "$world"; do
	kill "$job"
	wait "$job"
done

python -m awp_edge.dataset demos.mcap dataset --fps 20 --sensors goal
nice python "$here/train.py" dataset policy

start_world
python "$here/evaluate.py" policy
