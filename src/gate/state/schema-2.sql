-- Who approved or denied a call, beside the user who made it.
ALTER TABLE log ADD COLUMN approver TEXT;

CREATE INDEX log_by_approval ON log (approval) WHERE approval IS NOT NULL;
