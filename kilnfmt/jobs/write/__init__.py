"""Make and change the tools of a Kiln project, keeping their references and approvals right."""
