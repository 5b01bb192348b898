# Written by the gpufleet.nvidia.genv role. Every kind of sh reads this, and scp fails if it prints anything.
[ -n "${GENV_TMPDIR-}" ] || export GENV_TMPDIR=/var/lib/site-genv
if [ -n "${BASH_VERSION-}" ] && ! shopt -qo posix && [ -r /opt/gpufleet/genv/genv.bash ]; then
    . /opt/gpufleet/genv/genv.bash
fi
