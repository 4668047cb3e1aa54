//! How what is found in a Pod, a ReplicaSet or a Job joins the entry of its workload.

use admission_background::scan::Findings;

use crate::report::Entry;

impl Findings for Entry {
    fn merge(&mut self, mut dependent: Self) {
        dependent.findings.retain(|new| {
            let mut known = self.findings.iter();
            !known.any(|it| (it.webhook, it.full_name()) == (new.webhook, new.full_name()))
        });
        let is_newly_denied = dependent.denials().next().is_some();
        for message in dependent.messages {
            match dependent.allowed {
                None => self.leave_unchecked(message),
                Some(false) if is_newly_denied => self.deny(message),
                _ => {}
            }
        }
        self.findings.append(&mut dependent.findings);
        dependent.warnings.into_iter().for_each(|it| self.warn(it));
        if self.changes.is_empty() {
            self.changes = dependent.changes;
        }
        self.exemption = self.exemption.take().or(dependent.exemption);
        self.results.merge(dependent.results);
    }

    fn matter_for_a_future_pod(&self) -> bool {
        self.allowed != Some(true)
    }
}
