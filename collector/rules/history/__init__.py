"""What only several readings can say: upgrade records, estimates and changes."""
