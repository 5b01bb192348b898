---
title: gpufleet.nvidia
changes_file: changelog.yaml
changes_format: combined
changelog_nice_yaml: true
notesdir: fragments
keep_fragments: false
mention_ancestor: false
use_fqcn: true
output:
  - file: CHANGELOG.rst
    format: rst
sections:
  - [major_changes, Major Changes]
  - [minor_changes, Minor Changes]
  - [breaking_changes, Breaking Changes / Porting Guide]
  - [deprecated_features, Deprecated Features]
  - [removed_features, Removed Features (previously deprecated)]
  - [security_fixes, Security Fixes]
  - [bugfixes, Bugfixes]
  - [known_issues, Known Issues]
