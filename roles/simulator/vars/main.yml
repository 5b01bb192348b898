---
_simulator_home: /opt/gpusim
_simulator_unit: /etc/systemd/system/gpusim.service
_simulator_python: "{{ ansible_python_interpreter if ansible_python_interpreter | default('') is abs else 'python3' }}"
_simulator_folders: [gpusim, gpusim/capture, gpusim/cuda, gpusim/library, gpusim/smi]
_simulator_sources: >-
  {{ query('ansible.builtin.fileglob', *(_simulator_folders | map('regex_replace', '(.+)', role_path ~ '/files/\1/*.*'))) }}
_simulator_paths: "{{ _simulator_sources | map('replace', role_path ~ '/files', _simulator_home) }}"
# For nvidia-smi alone: that folder is on no other program's path.
_simulator_binding:
  - path: "{{ _simulator_home }}/pynvml.py"
    content: "{{ lookup('ansible.builtin.pipe', ansible_playbook_python | quote ~ ' -c ' ~ _simulator_binding_code | quote) }}"
_simulator_binding_code: from importlib.util import find_spec as f; s = f("pynvml"); s and print(open(s.origin).read())
_simulator_files: >-
  {{ dict(_simulator_paths | zip(query('ansible.builtin.file', *_simulator_sources, rstrip=false)))
     | dict2items('path', 'content') + _simulator_binding | selectattr('content') | list }}
