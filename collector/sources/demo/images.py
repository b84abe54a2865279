"""What simulated Machines boot. In the demo's story, containerd 2.0.7 and 2.1.4 fix an advisory."""

from typing import NamedTuple


class Image(NamedTuple):
    os: str
    kernel: str
    runtime: str


UBUNTU_22 = Image("Ubuntu 22.04.5 LTS", "5.15.0-161-generic", "containerd://2.0.5")
UBUNTU_24 = Image("Ubuntu 24.04.3 LTS", "6.8.0-87-generic", "containerd://2.0.7")
FLATCAR_OLD = Image(
    "Flatcar Container Linux by Kinvolk 4459.2.0 (Oklo)", "6.12.54-flatcar", "containerd://2.1.3"
)
FLATCAR = Image("Flatcar Container Linux by Kinvolk 4459.2.2 (Oklo)", "6.12.58-flatcar", "containerd://2.1.4")
SLE_MICRO = Image("SUSE Linux Micro 6.1", "6.4.0-36-default", "containerd://2.1.4-k3s2")
COREOS = Image("Red Hat Enterprise Linux CoreOS 9.8 (Plow)", "5.14.0-687.el9_8.x86_64", "cri-o://1.35.2")
