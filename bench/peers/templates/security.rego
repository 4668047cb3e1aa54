package security

import data.lib.pods

setting(container, field) = value {
	value := container.securityContext[field]
} else = value {
	value := input.review.object.spec.securityContext[field]
}

in_range(id) {
	range := input.parameters.userRanges[_]
	id >= range.min
	id <= range.max
}

violation[{"msg": msg}] {
	pods.is_new
	container := pods.containers[_]
	field := ["runAsUser", "runAsGroup"][_]
	id := setting(container, field)
	not in_range(id)
	msg := sprintf("container %v has %v %v, outside %v", [container.name, field, id, input.parameters.userRanges])
}

violation[{"msg": msg}] {
	container := pods.containers[_]
	added := {upper(name) | name := container.securityContext.capabilities.add[_]}
	extra := added - {name | name := input.parameters.capabilities[_]}
	count(extra) > 0
	msg := sprintf("container %v adds %v", [container.name, extra])
}

violation[{"msg": msg}] {
	container := pods.containers[_]
	field := {"privileged", "allowPrivilegeEscalation"}[_]
	setting(container, field) == true
	msg := sprintf("container %v sets %v", [container.name, field])
}
