hatchway_layer(kubernetes
    SOURCES client.c exec.c frames.c inspect.c kubeconfig.c kubernetes.c login.c manifest.c order.c
            pod.c status.c sweep.c watch.c
    USES hw_common hw_seccomp PkgConfig::CRYPTO PkgConfig::WSLAY)
hatchway_embed(hw_kubernetes hw_kube_scripts keeper.py launcher.py)
