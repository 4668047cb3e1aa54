//! What the Go types of Kubernetes' workloads and Services make of a field, going by its key.
//!
//! The API server stores a custom resource as it was sent. When a controller reads one into Go types
//! and writes it back, zero values come and go, and none of that is a change.

/// Structs and maps that are no pointers, so that `{}` and absent are the same.
pub fn is_held_by_value(key: &str) -> bool {
    is_map(key) || matches!(key, "metadata" | "resources" | "status" | "updateStrategy")
}

/// Whether the field `key`, in an object under the key `parent`, holds a quantity.
pub fn is_quantity(parent: &str, key: &str) -> bool {
    matches!(parent, "limits" | "overhead" | "requests") || matches!(key, "divisor" | "sizeLimit")
}

/// Whether `json` is the zero value of a field that is no pointer. Most strings are none; most
/// booleans and integers are.
pub fn is_omitted(parent: &str, key: &str, json: &str) -> bool {
    match json {
        _ if is_map(parent) => false,
        r#""""# => key != "storageClassName" && !keeps_empty_text(parent),
        r#""0""# => key == "divisor",
        "false" if parent == "csi" => false,
        "false" => matches!(
            key,
            "hostIPC"
                | "hostNetwork"
                | "hostPID"
                | "paused"
                | "publishNotReadyAddresses"
                | "readOnly"
                | "stdin"
                | "stdinOnce"
                | "tty"
        ),
        "0" => matches!(
            key,
            "failureThreshold"
                | "healthCheckNodePort"
                | "hostPort"
                | "initialDelaySeconds"
                | "minReadySeconds"
                | "nodePort"
                | "partition"
                | "periodSeconds"
                | "successThreshold"
                | "targetPort"
                | "timeoutSeconds"
        ),
        _ => false,
    }
}

/// A Service's `selector` is a map, and the others' `value` is always written.
fn keeps_empty_text(parent: &str) -> bool {
    matches!(parent, "httpHeaders" | "selector" | "sysctls")
}

/// Maps, whose keys are the user's and say nothing about their values.
pub fn is_map(key: &str) -> bool {
    matches!(
        key,
        "annotations"
            | "labels"
            | "limits"
            | "matchLabels"
            | "nodeSelector"
            | "options"
            | "overhead"
            | "requests"
            | "volumeAttributes"
    )
}
