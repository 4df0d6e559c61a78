package portal_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

const (
	benchTeams   = 20
	benchClients = 50
	// Each client asks for each page this often in a round, with no pause.
	benchRequests = 40
	benchRounds   = 3
)

func onBothDatabases(b *testing.B, measure func(*testing.B, newDatabase)) {
	b.Run("sqlite", func(b *testing.B) { measure(b, sqlite) })
	b.Run("postgres", func(b *testing.B) { measure(b, startPostgres(b)) })
}

func copyName(i int) string { return fmt.Sprintf("site-%05d", i) }

// fleet is a portal of many instances, with a browser for each client.
type fleet struct {
	*world
	size     int
	browsers []*http.Client
}

// newFleet deploys one instance often enough to fill its page, and copies its records to make the rest.
func newFleet(b *testing.B, database newDatabase, size int) fleet {
	catalog := "admins: [platform]\nteams:\n"
	for team := range benchTeams {
		catalog += fmt.Sprintf("  - {name: team-%d, members: [{group: team-%[1]d, rights: [create, edit]}]}\n", team)
	}
	w := newWorld(b, database, probed).serve(catalog)
	w.member("founder", "team-0").create("original", nil)
	for i := range 4 {
		w.succeed(w.set("original", values{"title": fmt.Sprint("edit ", i)}))
	}
	w.copyInstance("original", size)

	f := fleet{world: w, size: size}
	for i := range benchClients {
		// One client in five is an administrator, who sees every instance.
		group := fmt.Sprint("team-", i%benchTeams)
		if i%5 == 4 {
			group = "platform"
		}
		token := ok(w.CreateToken(b.Context(), portal.TokenRequest{Name: "client", Groups: []string{group}}))(b)
		browser := &http.Client{Jar: ok(cookiejar.New(nil))(b), Transport: &http.Transport{}}
		response, err := browser.PostForm(w.server.URL+"/signin", url.Values{"token": {token.Secret}})
		require.NoError(b, err)
		require.NoError(b, response.Body.Close())
		browser.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		f.browsers = append(f.browsers, browser)
	}
	return f
}

func (w *world) copyInstance(name string, count int) {
	t, ctx := w.t, w.t.Context()
	db := w.openDatabase()
	instance := ok(db.InstanceNamed(ctx, name))(t)
	holding := ok(store.Get[store.Holding](ctx, db.Reader, instance.ID))(t)
	revisions := ok(db.Revisions(ctx, instance.ID, 10))(t)
	var runs []*store.Run
	for _, listed := range ok(db.Runs(ctx, store.RunFilter{Scope: store.Scope{All: true}, InstanceID: instance.ID}, 10))(t) {
		runs = append(runs, ok(store.Get[store.Run](ctx, db.Reader, listed.ID))(t))
	}
	for i := range count {
		require.NoError(t, db.Write(ctx, func(tx *store.Tx) error {
			instance.ID, instance.Name, instance.Team = fmt.Sprint("0copy", i), copyName(i), fmt.Sprint("team-", i%benchTeams)
			instance.Stack, holding.ID = instance.Name, instance.ID
			records := []store.Record{instance, holding}
			for _, revision := range revisions {
				revision.ID, revision.InstanceID = store.RevisionID(instance.ID, revision.Number), instance.ID
				records = append(records, revision)
			}
			for _, r := range runs {
				r.ID, r.InstanceID = ok(tx.NextID(ctx, r))(t), instance.ID
				records = append(records, r)
			}
			return tx.Put(ctx, records...)
		}))
	}
}

// load has all clients at once ask for the pages that path gives for random instances of their own teams.
func (f fleet) load(path func(name string) string) []time.Duration {
	times := make([][]time.Duration, benchClients)
	var clients sync.WaitGroup
	for i, browser := range f.browsers {
		clients.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(i)))
			for range benchRequests {
				name, began := copyName(random.IntN(f.size/benchTeams)*benchTeams+i%benchTeams), time.Now()
				response, err := browser.Get(f.server.URL + path(name))
				if !assert.NoError(f.t, err) {
					return
				}
				page, _ := io.ReadAll(response.Body)
				_ = response.Body.Close()
				times[i] = append(times[i], time.Since(began))
				assert.Equal(f.t, http.StatusOK, response.StatusCode)
				assert.Contains(f.t, string(page), "site-")
			}
		})
	}
	clients.Wait()
	return slices.Concat(times...)
}

// BenchmarkPages takes the two sizes in turn, so that both meet the same noise.
func BenchmarkPages(b *testing.B) {
	onBothDatabases(b, func(b *testing.B, database newDatabase) {
		fleets := []fleet{newFleet(b, database, 1_000), newFleet(b, database, 10_000)}
		for page, path := range map[string]func(string) string{
			"list":     func(string) string { return "/instances" },
			"instance": func(name string) string { return "/instances/" + name },
		} {
			times := make([][]time.Duration, len(fleets))
			for range benchRounds {
				for i, f := range fleets {
					times[i] = append(times[i], f.load(path)...)
				}
			}
			for i, f := range fleets {
				slices.Sort(times[i])
				b.ReportMetric(times[i][len(times[i])/2].Seconds()*1000, fmt.Sprintf("%s-%d-median-ms", page, f.size))
				b.ReportMetric(times[i][len(times[i])*95/100].Seconds()*1000, fmt.Sprintf("%s-%d-p95-ms", page, f.size))
			}
		}
	})
}

func BenchmarkTwoHundredCreatesAtOnce(b *testing.B) {
	onBothDatabases(b, func(b *testing.B, database newDatabase) {
		w := newWorld(b, database, site("one", "", "")).serve("")
		runs, began := make([]portal.Run, 200), time.Now()
		var senders sync.WaitGroup
		for i := range runs {
			senders.Go(func() {
				var err error
				runs[i], err = w.Create(b.Context(), creation(copyName(i), nil))
				assert.NoError(b, err)
			})
		}
		senders.Wait()
		b.ReportMetric(time.Since(began).Seconds(), "acknowledged-s")
		for _, r := range runs {
			w.succeed(r)
		}
		b.ReportMetric(time.Since(began).Seconds(), "finished-s")
		for i := range runs {
			require.Equal(b, files{"page.txt": "one hello"}, w.pages(copyName(i)))
		}
	})
}
