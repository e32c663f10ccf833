//! The names by which kubectl knows Kubernetes' built-in resources.

/// Each API group with its resources. A resource is its plural, and then any short name after a `/`.
const GROUPS: [(&str, &str); 23] = [
    (
        "",
        "bindings componentstatuses/cs configmaps/cm endpoints/ep events/ev limitranges/limits namespaces/ns nodes/no \
         persistentvolumeclaims/pvc persistentvolumes/pv pods/po podtemplates replicationcontrollers/rc \
         resourcequotas/quota secrets serviceaccounts/sa services/svc",
    ),
    (
        "admissionregistration.k8s.io",
        "mutatingadmissionpolicies mutatingadmissionpolicybindings mutatingwebhookconfigurations \
         validatingadmissionpolicies validatingadmissionpolicybindings validatingwebhookconfigurations",
    ),
    ("apiextensions.k8s.io", "customresourcedefinitions/crd/crds"),
    ("apiregistration.k8s.io", "apiservices"),
    ("apps", "controllerrevisions daemonsets/ds deployments/deploy replicasets/rs statefulsets/sts"),
    ("authentication.k8s.io", "selfsubjectreviews tokenreviews"),
    (
        "authorization.k8s.io",
        "localsubjectaccessreviews selfsubjectaccessreviews selfsubjectrulesreviews subjectaccessreviews",
    ),
    ("autoscaling", "horizontalpodautoscalers/hpa"),
    ("batch", "cronjobs/cj jobs"),
    ("certificates.k8s.io", "certificatesigningrequests/csr clustertrustbundles podcertificaterequests"),
    ("coordination.k8s.io", "leasecandidates leases"),
    ("discovery.k8s.io", "endpointslices"),
    ("events.k8s.io", "events/ev"),
    ("extensions", "daemonsets/ds deployments/deploy ingresses/ing replicasets/rs"),
    ("flowcontrol.apiserver.k8s.io", "flowschemas prioritylevelconfigurations"),
    ("internal.apiserver.k8s.io", "storageversions"),
    ("networking.k8s.io", "ingressclasses ingresses/ing ipaddresses/ip networkpolicies/netpol servicecidrs"),
    ("node.k8s.io", "runtimeclasses"),
    ("policy", "poddisruptionbudgets/pdb podsecuritypolicies/psp"),
    ("rbac.authorization.k8s.io", "clusterrolebindings clusterroles rolebindings roles"),
    ("resource.k8s.io", "deviceclasses resourceclaims resourceclaimtemplates resourceslices"),
    ("scheduling.k8s.io", "priorityclasses/pc"),
    (
        "storage.k8s.io",
        "csidrivers csinodes csistoragecapacities storageclasses/sc volumeattachments volumeattributesclasses/vac",
    ),
];

/// The plural of the built-in resource that kubectl would take `name` for.
///
/// That is a plural, a singular, a kind or a short name, which a version and a group may follow.
pub fn built_in_plural(name: &str) -> Option<&'static str> {
    let name = name.to_lowercase();
    let (word, qualifier) = name.split_once('.').unwrap_or((&name, ""));
    let wanted_group = without_version(qualifier);
    // kubectl completes a group from its start.
    let groups = GROUPS.iter().filter(|(group, _)| group.starts_with(wanted_group));
    groups.flat_map(|(_, resources)| resources.split(' ')).find_map(|resource| {
        let plural = resource.split('/').next()?;
        (resource.split('/').any(|known| known == word) || is_singular_of(word, plural)).then_some(plural)
    })
}

fn without_version(qualifier: &str) -> &str {
    let (first, rest) = qualifier.split_once('.').unwrap_or((qualifier, ""));
    if matches!(first.as_bytes(), [b'v', b'1'..=b'9', ..]) { rest } else { qualifier }
}

fn is_singular_of(word: &str, plural: &str) -> bool {
    match word.strip_suffix('y') {
        Some(stem) => plural.strip_prefix(stem) == Some("ies"),
        None => plural.strip_prefix(word) == Some(if word.ends_with('s') { "es" } else { "s" }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_that_kubectl_takes_gives_the_plural() {
        for name in ["deploy", "deployment", "Deployment", "deployments", "deploy.apps", "deployments.v1.apps"] {
            assert_eq!(built_in_plural(name), Some("deployments"), "{name}");
        }
        let plurals = ["NetworkPolicy", "ingress", "ep", "sc.storage", "crds"].map(built_in_plural);
        let expected = ["networkpolicies", "ingresses", "endpoints", "storageclasses", "customresourcedefinitions"];
        assert_eq!(plurals, expected.map(Some));
    }

    #[test]
    fn a_custom_resource_is_not_taken_for_its_built_in_namesake() {
        assert_eq!(["services.serving.example.com", "widget", ""].map(built_in_plural), [None; 3]);
    }
}
