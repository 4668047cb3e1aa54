//! The Go types of the immutable fields, which decide what counts as a change.

use admission::Schema::{self, Any, List, Map, Pointer, Quantity, Struct, Text, TextOr};

/// `*metav1.LabelSelector`
pub const SELECTOR: Schema = Pointer(&Struct(&[
    ("matchLabels", Map(&Text)),
    (
        "matchExpressions",
        List(&Struct(&[
            ("key", Text),
            ("operator", Text),
            ("values", List(&Text)),
        ])),
    ),
]));

/// `[]corev1.PersistentVolumeClaim`, as a StatefulSet compares its own: with the API server's
/// defaults filled in, and without `apiVersion` and `kind`, which it overwrites.
pub const CLAIM_TEMPLATES: Schema = List(&Struct(&[
    ("metadata", METADATA),
    ("spec", CLAIM_SPEC),
    ("status", CLAIM_STATUS),
]));

const METADATA: Schema = Struct(&[
    ("name", Text),
    ("generateName", Text),
    ("namespace", Text),
    ("selfLink", Text),
    ("uid", Text),
    ("resourceVersion", Text),
    ("generation", Any),
    ("creationTimestamp", Text),
    ("deletionTimestamp", Pointer(&Text)),
    ("deletionGracePeriodSeconds", Any),
    ("labels", Map(&Text)),
    ("annotations", Map(&Text)),
    ("ownerReferences", List(&Any)),
    ("finalizers", List(&Text)),
    ("managedFields", List(&Any)),
]);

const CLAIM_SPEC: Schema = Struct(&[
    ("accessModes", List(&Text)),
    ("selector", SELECTOR),
    (
        "resources",
        Struct(&[("limits", Map(&Quantity)), ("requests", Map(&Quantity))]),
    ),
    ("volumeName", Text),
    ("storageClassName", Pointer(&Text)),
    ("volumeMode", TextOr("Filesystem")),
    (
        "dataSource",
        Pointer(&Struct(&[
            ("apiGroup", Pointer(&Text)),
            ("kind", Text),
            ("name", Text),
        ])),
    ),
    (
        "dataSourceRef",
        Pointer(&Struct(&[
            ("apiGroup", Pointer(&Text)),
            ("kind", Text),
            ("name", Text),
            ("namespace", Pointer(&Text)),
        ])),
    ),
    ("volumeAttributesClassName", Pointer(&Text)),
]);

const CLAIM_STATUS: Schema = Struct(&[
    ("phase", TextOr("Pending")),
    ("accessModes", List(&Text)),
    ("capacity", Map(&Quantity)),
    ("conditions", List(&Any)),
    ("allocatedResources", Map(&Quantity)),
    ("allocatedResourceStatuses", Map(&Text)),
    ("currentVolumeAttributesClassName", Pointer(&Text)),
    ("modifyVolumeStatus", Any),
]);
