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

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/testkit"
	"github.com/stackyard-dev/stackyard/internal/testkit/portaltest"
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
	b.Run("postgres", func(b *testing.B) { measure(b, testkit.StartPostgres(b).NewDatabase) })
}

func copyName(i int) string { return fmt.Sprintf("site-%05d", i) }

// fleet is a portal of many instances, with a browser for each client.
type fleet struct {
	*portaltest.World
	size     int
	browsers []*http.Client
}

// newFleet deploys one instance often enough to fill its page, and copies its records to make the rest.
func newFleet(b *testing.B, database newDatabase, size int) fleet {
	catalog := "admins: [platform]\nteams:\n"
	for team := range benchTeams {
		catalog += fmt.Sprintf("  - {name: team-%d, members: [{group: team-%[1]d, rights: [create, edit]}]}\n", team)
	}
	w := serve(withSite(b, database, probed), catalog)
	w.Member("founder", "team-0").Order(creation("original", nil))
	for i := range 4 {
		w.AwaitSuccess(w.Set("original", values{"title": fmt.Sprint("edit ", i)}))
	}
	copyInstance(w, "original", size)

	f := fleet{World: w, size: size}
	for i := range benchClients {
		// One client in five is an administrator, who sees every instance.
		group := fmt.Sprint("team-", i%benchTeams)
		if i%5 == 4 {
			group = "platform"
		}
		token := portaltest.OK(w.CreateToken(b.Context(), model.TokenRequest{Name: "client", Groups: []string{group}}))(b)
		browser := &http.Client{Jar: portaltest.OK(cookiejar.New(nil))(b), Transport: &http.Transport{}}
		response, err := browser.PostForm(w.URL+"/signin", url.Values{"token": {token.Secret}})
		require.NoError(b, err)
		require.NoError(b, response.Body.Close())
		browser.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		f.browsers = append(f.browsers, browser)
	}
	return f
}

func copyInstance(w *portaltest.World, name string, count int) {
	t, ctx := w.T, w.T.Context()
	db := w.OpenDatabase()
	instance := portaltest.OK(db.InstanceNamed(ctx, name))(t)
	holding := portaltest.OK(store.Get[store.StackContents](ctx, db.Reader, instance.ID))(t)
	revisions := portaltest.OK(db.Revisions(ctx, instance.ID, 10))(t)
	var runs []*store.Run
	for _, listed := range portaltest.OK(db.Runs(ctx, store.RunFilter{Scope: store.Scope{All: true}, InstanceID: instance.ID}, 10))(t) {
		runs = append(runs, portaltest.OK(store.Get[store.Run](ctx, db.Reader, listed.ID))(t))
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
				r.ID, r.InstanceID = portaltest.OK(tx.NextID(ctx, r))(t), instance.ID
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
				response, err := browser.Get(f.URL + path(name))
				if !assert.NoError(f.T, err) {
					return
				}
				page, _ := io.ReadAll(response.Body)
				_ = response.Body.Close()
				times[i] = append(times[i], time.Since(began))
				assert.Equal(f.T, http.StatusOK, response.StatusCode)
				assert.Contains(f.T, string(page), "site-")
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
		w := serve(withSite(b, database, site("one", "", "")), "")
		runs, began := make([]model.Run, 200), time.Now()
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
			w.AwaitSuccess(r)
		}
		b.ReportMetric(time.Since(began).Seconds(), "finished-s")
		for i := range runs {
			require.Equal(b, files{"page.txt": "one hello"}, w.FilesOf(copyName(i)))
		}
	})
}
