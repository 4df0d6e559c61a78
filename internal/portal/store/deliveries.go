package store

import "context"

// Delivery is a webhook notice or a mirror commit that waits to be sent.
// The transaction that causes it stores it, so none is lost.
type Delivery struct {
	ID int64
	// Queue names the receiver. Each queue is sent in order.
	Queue   string
	Content []byte
	Tries   int
	Problem string
	// DueAt is when to try next. A sender postpones it before sending, so that no other replica sends the delivery too.
	CreatedAt, DueAt Time
}

func (Delivery) table() string { return "deliveries" }

// Backlog describes one queue. Problem and DueAt are those of its first delivery.
type Backlog struct {
	Queue   string
	Count   int
	Problem string
	DueAt   Time
}

// Backlogs returns the queues that are not empty.
func (r Reader) Backlogs(ctx context.Context) ([]Backlog, error) {
	return all[Backlog](ctx, r, `SELECT queue, count, problem, due_at FROM deliveries
		JOIN (SELECT MIN(id) AS head, COUNT(*) AS count FROM deliveries GROUP BY queue) AS queues ON id = head ORDER BY queue`)
}

// DropDelivery deletes a delivery.
func (tx *Tx) DropDelivery(ctx context.Context, id int64) error {
	return tx.exec(ctx, `DELETE FROM deliveries WHERE id = ?`, id)
}

// DropDeliveries empties every queue.
func (tx *Tx) DropDeliveries(ctx context.Context) error {
	return tx.exec(ctx, `DELETE FROM deliveries`)
}

// TakeDelivery returns the first delivery of a queue, and reserves it until the given time. It returns nil if none is due.
func (tx *Tx) TakeDelivery(ctx context.Context, queue string, until Time) (*Delivery, error) {
	taken, err := all[Delivery](ctx, tx.Reader, `UPDATE deliveries SET due_at = ?
		WHERE id = (SELECT MIN(id) FROM deliveries WHERE queue = ?) AND due_at <= ? RETURNING *`, until, queue, tx.Now())
	if len(taken) == 0 {
		return nil, err
	}
	return &taken[0], err
}

// PostponeDelivery records a failed try.
func (tx *Tx) PostponeDelivery(ctx context.Context, id int64, until Time, problem string) error {
	return tx.exec(ctx, `UPDATE deliveries SET tries = tries + 1, due_at = ?, problem = ? WHERE id = ?`, until, problem, id)
}
