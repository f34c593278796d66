from bpmnkit.cli import main

main()
