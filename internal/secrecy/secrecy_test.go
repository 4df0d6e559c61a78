package secrecy

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMasking(t *testing.T) {
	const url = "postgres://app:Pw%40222x@db/x"
	for name, c := range map[string]struct {
		set        Set
		text, want string
	}{
		"each line":                             {Of("secret-and-more\ntrue\n  second line\n"), "secret-and-more true second line", "[secret] true [secret]"},
		"one that holds another":                {append(Of("hunter2"), Of("hunter2-and-more")...), "hunter2-and-more hunter2", "[secret] [secret]"},
		"the mask's own word":                   {OfConfig("secret"), "[secret] secret", "[secret] [secret]"},
		"short config":                          {OfConfig("abc", "ab", "True"), "abc ab True", "[secret] ab True"},
		"a short variable":                      {OfVariable("DB_PASSWORD", "5432"), "port 5432", "port 5432"},
		"a variable by its name":                {OfEnviron([]string{"API_KEY=key=value", "REGION=eu-west-1"}), "key=value eu-west-1", "[secret] eu-west-1"},
		"a plain URL":                           {OfVariable("DATABASE_URL", url), url + " Pw@222x", "postgres://app:[secret]@db/x [secret]"},
		"a secret URL":                          {Of(url + "\n"), url + " Pw%40222x Pw@222x", "[secret] [secret] [secret]"},
		"a URL in secret config":                {OfConfig(`{"db": "` + url + `"}`), "password Pw@222x", "password [secret]"},
		"a JDBC URL":                            {Of("jdbc:postgresql://db/x?user=a&password=Pw222x"), "Pw222x", "[secret]"},
		"a connection string":                   {append(Of("host=db password='Pw 222x'"), Of("Server=db;Pwd=Pw333x;")...), "Pw 222x, Pw333x", "[secret], [secret]"},
		"quotes and spaces":                     {append(InURLs(`Server=db;Password="Pw 111x";Pwd={Pw;222x}`), InURLs("host=db password = Pw333x")...), "Pw 111x Pw;222x Pw333x", "[secret] [secret] [secret]"},
		"an Azure key":                          {InURLs("AccountName=shop;AccountKey=a1+b2/c3==;"), "shop a1+b2/c3==", "shop [secret]"},
		"a driver's own form":                   {append(InURLs("app:Pw111x@tcp(db:3306)/x"), InURLs("jdbc:oracle:thin:app/Pw222x@db:1521/x")...), "app Pw111x Pw222x", "app [secret] [secret]"},
		"a list of URLs":                        {InURLs("amqp://a:Pw111x@one,amqp://a:Pw222x@two"), "Pw111x Pw222x", "[secret] [secret]"},
		"a short password":                      {InURLs("redis://app:dev@db"), "redis://app:dev@db app:development", "redis://[secret]@db app:development"},
		"a password that is shown":              {InURLs("mysql://orders:orders@db"), "orders:orders-1 at mysql://orders:orders@db", "orders:orders-1 at mysql://[secret]@db"},
		"a common word":                         {OfEnviron([]string{"PGPASSWORD=postgres", "URL=amqp://app:password@mq"}), "postgresql: password failed at amqp://app:password@mq", "postgresql: password failed at amqp://[secret]@mq"},
		"what only looks like a URL's password": {InURLs("https://host:8443/@scope"), "docker://nginx:1.25@sha256:abc 8443", "docker://nginx:1.25@sha256:abc 8443"},
	} {
		mask := c.set.Masker()
		assert.Equal(t, c.want, mask(c.text), name)
		assert.Equal(t, c.want, mask(c.want), name)
	}
}

func TestHideMasksForTheWholeProcess(t *testing.T) {
	OfConfig("mysql://root:only-in-this-test@db", "secret").Hide()
	InURLs("http://a:dev@b").Hide()
	assert.Equal(t, "[secret] [secret] http://[secret]@b", Mask(Mask("only-in-this-test secret http://a:dev@b")))
}
