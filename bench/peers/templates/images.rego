package images

import data.lib.pods

registry(image) = host {
	parts := split(image, "/")
	count(parts) > 1
	host := parts[0]
	contains(host, ".")
} else = "docker.io"

tag(image) = name {
	parts := split(image, "/")
	[_, name] := split(parts[count(parts) - 1], ":")
}

violation[{"msg": msg}] {
	container := pods.containers[_]
	host := registry(container.image)
	matches := [denied | pattern := input.parameters.deniedRegistries[_]; denied := glob.match(pattern, ["."], host)]
	any(matches)
	msg := sprintf("container %v pulls from %v", [container.name, host])
}

violation[{"msg": msg}] {
	container := pods.containers[_]
	not contains(container.image, "@")
	lower(tag(container.image)) == input.parameters.deniedTags[_]
	msg := sprintf("container %v has a tag that moves: %v", [container.name, container.image])
}

violation[{"msg": msg}] {
	container := pods.containers[_]
	container.imagePullPolicy == "Never"
	msg := sprintf("container %v never pulls its image", [container.name])
}
