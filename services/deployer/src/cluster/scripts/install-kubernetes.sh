# shellcheck shell=sh
# Installs containerd and kubeadm $VERSION where they are missing, and prepares the kernel. Follows packages.sh.

if ! has containerd; then
  needs_download containerd
  if has apt-get; then
    apt_install containerd
  else
    add_docker_repository
    dnf -q -y install containerd.io
  fi
  # The packages' own settings suit Docker, not the kubelet.
  mkdir -p /etc/containerd
  containerd config default | sed 's/SystemdCgroup = false/SystemdCgroup = true/; s|/usr/lib/cni|/opt/cni/bin|' \
    >/etc/containerd/config.toml
  systemctl restart containerd
fi

if ! has kubeadm; then
  needs_download kubeadm
  repository=https://pkgs.k8s.io/core:/stable:/v$VERSION
  if has apt-get; then
    has curl || apt_install curl ca-certificates
    mkdir -p /etc/apt/keyrings
    curl -fsSL "$repository/deb/Release.key" -o /etc/apt/keyrings/kubernetes.asc
    echo "deb [signed-by=/etc/apt/keyrings/kubernetes.asc] $repository/deb/ /" >/etc/apt/sources.list.d/kubernetes.list
    apt_install kubelet kubeadm kubectl
    apt-mark hold kubelet kubeadm kubectl
  else
    printf '%s\n' '[kubernetes]' name=Kubernetes "baseurl=$repository/rpm/" gpgcheck=1 \
      "gpgkey=$repository/rpm/repodata/repomd.xml.key" >/etc/yum.repos.d/kubernetes.repo
    dnf -q -y install kubelet kubeadm kubectl
  fi
fi

mkdir -p /etc/modules-load.d /etc/sysctl.d
printf '%s\n' overlay br_netfilter >/etc/modules-load.d/kubernetes.conf
echo 'net.ipv4.ip_forward = 1' >/etc/sysctl.d/kubernetes.conf
# A kernel may have them built in. kubeadm's own checks name what is really missing.
modprobe -qa overlay br_netfilter 2>/dev/null || true
sysctl -qp /etc/sysctl.d/kubernetes.conf
systemctl -q enable kubelet
systemctl -q enable --now containerd
kubeadm version -o short
