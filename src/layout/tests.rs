//! Each layout on the paths that its tool writes.

use super::*;

/// Each line is a path, and the run, node, writer and component that it must get. `-` stands for none.
const TREE: &str = "
s3/task/kube-apiserver-audit-0a1b2c3d4e5f60718293a4b5c6d7e8f9/000001.gz  s3/task - kube-apiserver-audit-0a1b2c3d4e5f60718293a4b5c6d7e8f9 kube-apiserver
hose/2031/03/09/14/eks-1-2031-03-09-14-05-00-6f1c  hose - - -
g.zip!container.googleapis.com/apiserver/2031/03/09/14:00:00_14:59:59_S0.json  g.zip - apiserver -
az/insights-logs-kube-audit-admin/resourceId=/S/C/y=2031/m=03/d=09/h=14/m=00/PT1H.json  az/resourceId=/S/C - insights-logs-kube-audit -
insights-logs-guard/resourceId=/S/C/y=2031/m=03/d=09/h=14/m=00/PT1H.json  resourceId=/S/C - insights-logs-guard -
sos/sos_logs/sos.log  sos - - -
sos/a.tar.xz!sosreport-cp-ash-2031-03-09-mtvb/sos_commands/logs/journalctl  sos cp-ash - -
sos/a.tar.xz!sosreport-cp-ash-2031-03-09-mtvb/var/log/pods/yard_crane_1/hook/0.log  sos cp-ash yard/crane hook
harvester/yamls/cluster/v1/nodes.yaml  harvester - - -
harvester/logs/yard/crane/hook.log.1  harvester - yard/crane hook
harvester/nodes/cp-elm.zip!cp-elm/logs/kubelet.log  harvester cp-elm - -
shoot/version.yaml  shoot - - -
shoot/cluster-resources/pods/logs/yard/crane/hook-previous.log  shoot - yard/crane hook
shoot/host-collectors/journald/cp-fir/kubelet.txt  shoot cp-fir - -
rancher/systeminfo/date  rancher - - -
rancher/journald/k3s  rancher - - -
rancher/k8s/containerlogs/etcd  rancher - - etcd
kind/kind-version.txt  kind - - -
kind/cp/pods/yard_crane_1/hook/0.log.20310309-140500.gz  kind cp yard/crane hook
kind/cp/containers/crane_yard_hook-0a1b0a1b0a1b0a1b0a1b0a1b0a1b0a1b0a1b0a1b0a1b0a1b0a1b0a1b0a1b0a1b.log  kind cp yard/crane hook
gather/must-gather.logs  gather - - -
gather/one/namespaces/yard/pods/crane/hook/hook/logs/rotated/0.log.20310309-140500  gather - crane hook
gather/two/audit_logs/kube-apiserver/cp-oak-audit.log.gz  gather cp-oak kube-apiserver -
dump/nodes.json  dump - - -
dump/kube-system/etcd-a/logs.txt  dump - kube-system/etcd-a -
talos/192.0.2.5/dmesg.log  talos 192.0.2.5 - -
talos/192.0.2.5/kubernetes-logs/kube-system/kube-scheduler-exited.log  talos 192.0.2.5 - kube-scheduler
talos/kubernetesResources/nodes.yaml  talos - - -
nights/nodes.json  - - - -
nights/monday/apiserver.log  - - - -
";

#[test]
fn every_layout_places_its_files_and_no_others() {
    let cases: Vec<_> = TREE.trim().lines().map(|line| line.split_once("  ").unwrap()).collect();
    let tree = cases.iter().map(|(name, _)| *name).collect();
    for (name, expected) in &cases {
        let Place { run, node, writer, component, .. } = place(name, &tree);
        assert_eq!(
            [run, node, writer, component].map(|said| said.unwrap_or("-".into())).join(" "),
            *expected,
            "{name}"
        );
    }
}
