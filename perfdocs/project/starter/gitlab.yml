# Add this to .gitlab-ci.yml:
#   include:
#     - local: .gitlab/perfdocs.yml
# and set the CI/CD variable PERFDOCS_REQUIREMENT to where pip finds perfdocs,
# such as git+https://HOST/OWNER/perfdocs@TAG.
perfdocs:
  image: python:3.11
  needs: []
  inherit:
    default: [tags]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
  script:
    - pip install "${PERFDOCS_REQUIREMENT:?Set this CI/CD variable}"
    - status=0
    - perfdocs diff "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --format markdown > perfdocs-report.txt || status=$?
    - cat perfdocs-report.txt
    - perfdocs check
    - exit "$status"
  # The merge request links to the report. A comment would need a token that its code could read.
  artifacts:
    when: always
    expose_as: Recipe changes
    paths: [perfdocs-report.txt]
