package hosts

import data.lib.pods

segments(path) = [segment | segment := split(path, "/")[_]; segment != ""]

is_below(path, prefix) {
	wanted := segments(prefix)
	array.slice(segments(path), 0, count(wanted)) == wanted
}

is_allowed(path) {
	is_below(path, input.parameters.hostPaths[_])
}

violation[{"msg": msg}] {
	volume := input.review.object.spec.volumes[_]
	not is_allowed(volume.hostPath.path)
	msg := sprintf("volume %v mounts %v from the host", [volume.name, volume.hostPath.path])
}

violation[{"msg": msg}] {
	field := {"hostIPC", "hostNetwork", "hostPID"}[_]
	input.review.object.spec[field]
	msg := sprintf("the Pod sets %v", [field])
}

violation[{"msg": msg}] {
	container := pods.containers[_]
	container.ports[_].hostPort < 1024
	msg := sprintf("container %v takes a low port of the host", [container.name])
}

violation[{"msg": msg}] {
	container := pods.containers[_]
	variable := container.env[_]
	variable.value != ""
	endswith(variable.name, input.parameters.secretSuffixes[_])
	msg := sprintf("container %v has a secret in %v", [container.name, variable.name])
}
