"""The pages in the masthead, grouped by what people come to do."""

# Each page is its URL's name and its label.
NAVIGATION = {
    "Watch": {"fleet": "Fleet", "changes": "Changes", "findings": "Findings"},
    "Upgrade": {"wave": "Wave", "plans": "Plans", "upgrades": "Upgrades"},
    "Look up": {"machines": "Machines", "classes": "Classes"},
    "Connect": {"sources": "Sources", "api-docs": "API"},
}
