package resources

import data.lib.pods

factors := {"m": 0.001, "k": 1000, "M": 1000000, "G": 1000000000, "Ki": 1024, "Mi": 1048576, "Gi": 1073741824}

amount(quantity) = quantity {
	is_number(quantity)
}

amount(quantity) = to_number(quantity) {
	regex.match(`^[0-9]+(\.[0-9]+)?$`, quantity)
}

amount(quantity) = result {
	factor := factors[unit]
	endswith(quantity, unit)
	result := to_number(trim_suffix(quantity, unit)) * factor
}

violation[{"msg": msg}] {
	container := pods.containers[_]
	limit := container.resources.limits[resource]
	most := input.parameters.most[resource]
	amount(limit) > amount(most)
	msg := sprintf("container %v has a %v limit of %v, and may have %v", [container.name, resource, limit, most])
}

violation[{"msg": msg}] {
	container := pods.containers[_]
	quantity := container.resources[section][resource]
	not amount(quantity)
	msg := sprintf("container %v: cannot read %v.%v: %v", [container.name, section, resource, quantity])
}

violation[{"msg": msg}] {
	container := pods.containers[_]
	request := amount(container.resources.requests[resource])
	amount(container.resources.limits[resource]) > request * input.parameters.ratio
	msg := sprintf("container %v may burst too far in %v", [container.name, resource])
}
