package metadata

present[key] {
	input.review.object.metadata.labels[key]
}

explained(fallback) = fallback {
	not input.parameters.advice
}

explained(fallback) = concat(": ", [fallback, input.parameters.advice]) {
	input.parameters.advice
}

violation[{"msg": explained(text), "details": {"missing": missing}}] {
	missing := {label.key | label := input.parameters.labels[_]; label.required} - present
	count(missing) > 0
	text := sprintf("these labels are missing: %v", [missing])
}

violation[{"msg": explained(text)}] {
	label := input.parameters.labels[_]
	value := input.review.object.metadata.labels[label.key]
	not regex.match(label.pattern, value)
	text := sprintf("the label %v is %q, which does not match %v", [label.key, value, label.pattern])
}

violation[{"msg": explained(text)}] {
	annotations := object.get(input.review.object.metadata, "annotations", {})
	annotations[key]
	strings.any_prefix_match(key, input.parameters.reservedPrefixes)
	text := sprintf("the annotation %v is reserved", [key])
}
