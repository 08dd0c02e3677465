// The dashboard's tests, apart so that the product does not depend on chromedp. go.work brings in the product and all
// that it requires: update this file with 'go get', not 'go mod tidy'.
module github.com/fairlead-io/fairlead/tools/browser

go 1.26.0

require (
	github.com/chromedp/cdproto v0.160.1
	github.com/chromedp/chromedp v0.24.0
)

require github.com/go-json-experiment/json v0.0.0-20260213210345-44df1a37e875 // indirect
