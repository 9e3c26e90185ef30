# Conformance tests that the lab's machine makes impossible. A test is excused only if its failure prints the output.
- test: ImageVolume should succeed with pod and pull policy of Always
  missing: Image volumes in the container runtime. They came with containerd 2.1, and Debian 12 has 1.6.
  output: 'failed to generate spec: failed to mkdir "": mkdir : no such file or directory'
