"""What any finished tree can tell: where points lie, leaf volumes, portals, ordered walks."""
