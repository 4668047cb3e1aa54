//! The Pod Security Standards of Kubernetes 1.19 to 1.34. Kyverno takes no earlier version.

use crate::checks::Allowed::{
    Absent, Bool, HasMemberOf, ItemsOf, NotZero, OneOf, ProfileType, RequiredFalse, RequiredItem,
    RequiredUnlessPodHasIt, RequiredUnlessPodIsTrue, Zero,
};
use crate::checks::Level::{Baseline, Restricted};
use crate::checks::Scope::{Annotations, Containers, Pod, PodAndContainers};
use crate::checks::{Allowed, Check, Field, Restriction, Revision};

/// Every check, in the order in which Kyverno's message lists them.
#[rustfmt::skip]
pub static CHECKS: [Check; 18] = [
    Check {
        control: Some("Privilege Escalation"), level: Restricted,
        reason: "allowPrivilegeEscalation != false",
        revisions: &[since(19, NO_ESCALATION), except_on_windows(25, NO_ESCALATION)],
    },
    Check {
        control: Some("AppArmor"), level: Baseline, reason: "forbidden AppArmor profile",
        revisions: &[since(19, &[
            Restriction(PodAndContainers, &[Field("securityContext.appArmorProfile.type", CONFINED)]),
            Restriction(Annotations, &[Field(
                "container.apparmor.security.beta.kubernetes.io/*",
                OneOf(&["", "runtime/default", "localhost/*"]),
            )]),
        ])],
    },
    Check {
        control: Some("Capabilities"), level: Baseline, reason: "non-default capabilities",
        revisions: &[since(19, &[Restriction(Containers, &[Field(ADDED_CAPABILITIES, ItemsOf(&[
            "AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD",
            "NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT",
        ]))])])],
    },
    Check {
        control: Some("Capabilities"), level: Restricted, reason: "unrestricted capabilities",
        revisions: &[since(22, NO_CAPABILITIES), except_on_windows(25, NO_CAPABILITIES)],
    },
    Check {
        control: Some("Host Namespaces"), level: Baseline, reason: "host namespaces",
        revisions: &[since(19, &[Restriction(Pod, &[
            Field("hostNetwork", Bool(false)),
            Field("hostPID", Bool(false)),
            Field("hostIPC", Bool(false)),
        ])])],
    },
    Check {
        control: Some("HostPath Volumes"), level: Baseline, reason: "hostPath volumes",
        revisions: &[since(19, &[Restriction(Pod, &[Field("volumes[*].hostPath", Absent("path"))])])],
    },
    Check {
        control: Some("Host Ports"), level: Baseline, reason: "hostPort",
        revisions: &[since(19, &[Restriction(Containers, &[Field("ports[*].hostPort", Zero)])])],
    },
    Check {
        control: None, level: Baseline, reason: "probe or lifecycle host",
        revisions: &[since(34, &[Restriction(Containers, &[
            Field("livenessProbe.httpGet.host", EMPTY),
            Field("livenessProbe.tcpSocket.host", EMPTY),
            Field("readinessProbe.httpGet.host", EMPTY),
            Field("readinessProbe.tcpSocket.host", EMPTY),
            Field("startupProbe.httpGet.host", EMPTY),
            Field("startupProbe.tcpSocket.host", EMPTY),
            Field("lifecycle.postStart.httpGet.host", EMPTY),
            Field("lifecycle.postStart.tcpSocket.host", EMPTY),
            Field("lifecycle.preStop.httpGet.host", EMPTY),
            Field("lifecycle.preStop.tcpSocket.host", EMPTY),
        ])])],
    },
    Check {
        control: Some("Privileged Containers"), level: Baseline, reason: "privileged",
        revisions: &[since(19, &[Restriction(Containers, &[
            Field("securityContext.privileged", Bool(false)),
        ])])],
    },
    Check {
        control: Some("/proc Mount Type"), level: Baseline, reason: "procMount",
        revisions: &[since(19, &[Restriction(Containers, &[
            Field("securityContext.procMount", OneOf(&["Default"])),
        ])])],
    },
    Check {
        control: Some("Volume Types"), level: Restricted, reason: "restricted volume types",
        revisions: &[since(19, &[Restriction(Pod, &[Field("volumes[*]", HasMemberOf(&[
            "configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "image",
            "persistentVolumeClaim", "projected", "secret",
        ]))])])],
    },
    Check {
        control: Some("Running as Non-root"), level: Restricted, reason: "runAsNonRoot != true",
        revisions: &[since(19, &[
            Restriction(PodAndContainers, &[Field(RUN_AS_NON_ROOT, Bool(true))]),
            Restriction(Containers, &[Field(RUN_AS_NON_ROOT, RequiredUnlessPodIsTrue)]),
        ])],
    },
    Check {
        control: Some("Running as Non-root user"), level: Restricted, reason: "runAsUser=0",
        revisions: &[since(23, &[Restriction(PodAndContainers, &[
            Field("securityContext.runAsUser", NotZero),
        ])])],
    },
    Check {
        control: Some("SELinux"), level: Baseline, reason: "seLinuxOptions",
        revisions: &[
            since(19, &[Restriction(PodAndContainers, &selinux(first(4, SELINUX_TYPES)))]),
            since(31, &[Restriction(PodAndContainers, &selinux(SELINUX_TYPES))]),
        ],
    },
    Check {
        control: Some("Seccomp"), level: Baseline, reason: "seccompProfile",
        revisions: &[since(19, first(1, SECCOMP))],
    },
    Check {
        control: Some("Seccomp"), level: Restricted, reason: "seccompProfile",
        revisions: &[since(19, SECCOMP), except_on_windows(25, SECCOMP)],
    },
    Check {
        control: Some("Sysctls"), level: Baseline, reason: "forbidden sysctls",
        revisions: &[
            since(19, &[Restriction(Pod, &sysctls(5))]),
            since(27, &[Restriction(Pod, &sysctls(6))]),
            since(29, &[Restriction(Pod, &sysctls(10))]),
            since(32, &[Restriction(Pod, &sysctls(12))]),
        ],
    },
    Check {
        control: Some("HostProcess"), level: Baseline, reason: "hostProcess",
        revisions: &[since(19, &[Restriction(PodAndContainers, &[
            Field("securityContext.windowsOptions.hostProcess", Bool(false)),
        ])])],
    },
];

const ADDED_CAPABILITIES: &str = "securityContext.capabilities.add";
const RUN_AS_NON_ROOT: &str = "securityContext.runAsNonRoot";
const SECCOMP_TYPE: &str = "securityContext.seccompProfile.type";

const EMPTY: Allowed = OneOf(&[""]);
const CONFINED: Allowed = ProfileType(&["RuntimeDefault", "Localhost"]);

#[rustfmt::skip]
const NO_ESCALATION: &[Restriction] = &[
    Restriction(Containers, &[Field("securityContext.allowPrivilegeEscalation", RequiredFalse)]),
];

#[rustfmt::skip]
const NO_CAPABILITIES: &[Restriction] = &[
    Restriction(Containers, &[Field("securityContext.capabilities.drop", RequiredItem("ALL"))]),
    Restriction(Containers, &[Field(ADDED_CAPABILITIES, ItemsOf(&["NET_BIND_SERVICE"]))]),
];

const SECCOMP: &[Restriction] = &[
    Restriction(PodAndContainers, &[Field(SECCOMP_TYPE, CONFINED)]),
    Restriction(Containers, &[Field(SECCOMP_TYPE, RequiredUnlessPodHasIt)]),
];

/// In the order in which releases allowed them.
const SELINUX_TYPES: &[&str] = &[
    "",
    "container_t",
    "container_init_t",
    "container_kvm_t",
    "container_engine_t",
];

/// In the order in which releases allowed them.
const SAFE_SYSCTLS: &[&str] = &[
    "kernel.shm_rmid_forced",
    "net.ipv4.ip_local_port_range",
    "net.ipv4.ip_unprivileged_port_start",
    "net.ipv4.ping_group_range",
    "net.ipv4.tcp_syncookies",
    "net.ipv4.ip_local_reserved_ports",
    "net.ipv4.tcp_fin_timeout",
    "net.ipv4.tcp_keepalive_intvl",
    "net.ipv4.tcp_keepalive_probes",
    "net.ipv4.tcp_keepalive_time",
    "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_wmem",
];

const fn since(minor: u32, restrictions: &'static [Restriction]) -> Revision {
    Revision {
        since: minor,
        skips_windows: false,
        restrictions,
    }
}

const fn except_on_windows(minor: u32, restrictions: &'static [Restriction]) -> Revision {
    Revision {
        since: minor,
        skips_windows: true,
        restrictions,
    }
}

const fn first<T>(count: usize, items: &[T]) -> &[T] {
    items.split_at(count).0
}

const fn selinux(types: &'static [&'static str]) -> [Field; 3] {
    [
        Field("securityContext.seLinuxOptions.type", OneOf(types)),
        Field("securityContext.seLinuxOptions.user", EMPTY),
        Field("securityContext.seLinuxOptions.role", EMPTY),
    ]
}

const fn sysctls(count: usize) -> [Field; 1] {
    [Field(
        "securityContext.sysctls[*].name",
        OneOf(first(count, SAFE_SYSCTLS)),
    )]
}
