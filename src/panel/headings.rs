//! The panel's heading in the common languages of the web.

pub const ENGLISH: &str = "Recommended pages";

/// Takes a [`written_language`](crate::identity::language::written_language).
pub fn translated(language: &str) -> Option<&'static str> {
    Some(match language {
        "en" => ENGLISH,
        "ar" => "صفحات مقترحة",
        "bg" => "Препоръчани страници",
        "ca" => "Pàgines recomanades",
        "cs" => "Doporučené stránky",
        "da" => "Anbefalede sider",
        "de" => "Empfohlene Seiten",
        "el" => "Προτεινόμενες σελίδες",
        "es" => "Páginas recomendadas",
        "fa" => "صفحه‌های پیشنهادی",
        "fi" => "Suositellut sivut",
        "fr" => "Pages recommandées",
        "he" => "דפים מומלצים",
        "hi" => "सुझाए गए पेज",
        "hu" => "Ajánlott oldalak",
        "id" => "Halaman yang disarankan",
        "it" => "Pagine consigliate",
        "ja" => "おすすめのページ",
        "ko" => "추천 페이지",
        "nb" | "no" => "Anbefalte sider",
        "nl" => "Aanbevolen pagina’s",
        "pl" => "Polecane strony",
        "pt" => "Páginas recomendadas",
        "ro" => "Pagini recomandate",
        "ru" => "Рекомендуемые страницы",
        "sk" => "Odporúčané stránky",
        "sv" => "Rekommenderade sidor",
        "th" => "หน้าที่แนะนำ",
        "tr" => "Önerilen sayfalar",
        "uk" => "Рекомендовані сторінки",
        "vi" => "Trang được đề xuất",
        "zh" => "推荐页面",
        "zh-Hant" => "推薦頁面",
        _ => return None,
    })
}
