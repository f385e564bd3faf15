SELECT id FROM invoices WHERE due < now();
