package lib.pods

lists := ["containers", "initContainers", "ephemeralContainers"]

containers[container] {
	container := input.review.object.spec[lists[_]][_]
	not is_waived(container.image)
}

is_waived(image) {
	image == input.parameters.waivedImages[_]
}

is_waived(image) {
	pattern := input.parameters.waivedImages[_]
	endswith(pattern, "*")
	startswith(image, trim_suffix(pattern, "*"))
}

is_new {
	input.review.operation != "UPDATE"
}
