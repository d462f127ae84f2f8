apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://@DIR@/containerd.sock
volumePluginDir: "@DIR@/plugins"
resolvConf: ""
# Only what is inside the node's network namespace can reach it.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
# The machine is not the kubelet's to manage.
cgroupsPerQOS: false
enforceNodeAllocatable: []
evictionHard: {memory.available: "0%"}
imageGCHighThresholdPercent: 100
makeIPTablesUtilChains: false
failSwapOn: false
# Without cgroupsPerQOS, the kubelet crashes when it takes a busy pod for a resized one.
featureGates: {InPlacePodVerticalScaling: false}
