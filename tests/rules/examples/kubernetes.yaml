kubernetes-mount:
  given: model=smollm2 platform=cuda scheduler=kubernetes container.mounts=weights:/models
  miss: {given: ['=weights', '=/weights']}
kubernetes-router:
  given: model=smollm2 platform=cuda scheduler=kubernetes serve.replicas=2
  miss: {given: router.image=mine}
kubernetes-selector:
  given: model=smollm2 platform=cuda scheduler=kubernetes +kubernetes.node_selector.nvidia.com/gpu.product=H200-
  miss: {given: [H200-, H200]}
kubernetes-toleration:
  given: model=smollm2 platform=cuda scheduler=kubernetes kubernetes.tolerations=gpu:NoScheduling
  miss: {given: [NoScheduling, NoSchedule]}
